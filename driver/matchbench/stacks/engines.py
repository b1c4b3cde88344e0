"""How a program chooses a matching engine, under either probe."""

ENGINE_VARIABLE = "OMPI_MCA_pml_ob1_match_engine"
OWN_ENGINE_VARIABLE = "MATCHBENCH_ENGINE"  # the other wins
UCX_ENGINES = ["stock", "auto"]
