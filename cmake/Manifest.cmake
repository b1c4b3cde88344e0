# Writes build.json, which tells the driver what this build holds and which MPI it is for.

function(mb_quote_json result text)
  string(REPLACE "\\" "\\\\" text "${text}")
  string(REPLACE "\"" "\\\"" text "${text}")
  string(REGEX REPLACE "[\t\r\n]" " " text "${text}")
  set(${result} "\"${text}\"" PARENT_SCOPE)
endfunction()

function(mb_write_manifest)
  set(mpicc null)
  if(MATCHBENCH_MPICC)
    mb_quote_json(mpicc "${MATCHBENCH_MPICC}")
  endif()
  mb_quote_json(compiler "${MATCHBENCH_RECORDED_COMPILER}")
  mb_quote_json(flags "${MATCHBENCH_RECORDED_FLAGS}")

  get_property(programs GLOBAL PROPERTY MB_PROGRAMS)
  list(SORT programs)
  list(JOIN programs "\", \"" programs)
  get_property(left_out GLOBAL PROPERTY MB_LEFT_OUT)
  list(JOIN left_out ", " left_out)

  set(manifest ${PROJECT_BINARY_DIR}/share/matchbench/build.json)
  file(WRITE ${manifest} "{
  \"version\": \"${PROJECT_VERSION}\",
  \"mpicc\": ${mpicc},
  \"compiler\": ${compiler},
  \"flags\": ${flags},
  \"programs\": [\"${programs}\"],
  \"fingerprinter\": \"tagmatch_fingerprint\",
  \"replayer\": \"match_sim\",
  \"left_out\": {${left_out}}
}
")
  install(FILES ${manifest} DESTINATION share/matchbench)
endfunction()
