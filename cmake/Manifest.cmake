# Writes build.json, which tells the driver what this build holds and which MPI it is for.

function(mb_quote_json result text)
  string(REPLACE "\\" "\\\\" text "${text}")
  string(REPLACE "\"" "\\\"" text "${text}")
  string(REGEX REPLACE "[\t\r\n]" " " text "${text}")
  set(${result} "\"${text}\"" PARENT_SCOPE)
endfunction()

function(mb_write_manifest)
  # Links stay as they are: Open MPI's wrapper acts on the name that it is called by.
  set(mpicc "${MPI_C_COMPILER}")
  if(mpicc AND NOT IS_ABSOLUTE "${mpicc}")
    get_filename_component(mpicc "${mpicc}" PROGRAM)
  endif()
  if(mpicc)
    mb_quote_json(mpicc "${mpicc}")
  else()
    set(mpicc null) # MPI was found without a wrapper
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
  \"left_out\": {${left_out}}
}
")
  install(FILES ${manifest} DESTINATION share/matchbench)
endfunction()
