# Turns data/tuning-variables.txt, which the driver reads too, into a header for the harness.
set(tuning_file ${PROJECT_SOURCE_DIR}/data/tuning-variables.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tuning_file})
file(STRINGS ${tuning_file} tuning_lines REGEX "^[^#]")
set(tuning_prefixes "")
set(tuning_exceptions "")
set(secret_endings "")
foreach(line IN LISTS tuning_lines)
  string(STRIP "${line}" line)
  if(line MATCHES "^!(.+)")
    string(APPEND tuning_exceptions " \"${CMAKE_MATCH_1}\",")
  elseif(line MATCHES "^\\*(.+)")
    string(APPEND secret_endings " \"${CMAKE_MATCH_1}\",")
  elseif(NOT line STREQUAL "")
    string(APPEND tuning_prefixes " \"${line}\",")
  endif()
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/tuning_variables.h @ONLY CONTENT
"/* Generated from data/tuning-variables.txt. Each list ends with a comma. */
#define MB_TUNING_PREFIXES@tuning_prefixes@
#define MB_TUNING_EXCEPTIONS@tuning_exceptions@
#define MB_SECRET_ENDINGS@secret_endings@
")
