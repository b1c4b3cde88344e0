from matchbench.cli import main

main()
