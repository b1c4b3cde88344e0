# Turns data/offload-requests.txt, which the driver reads too, into a header for the harness.
set(offload_file ${PROJECT_SOURCE_DIR}/data/offload-requests.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${offload_file})

# Gives the words of each line of that kind as a C array that ends with NULL.
function(mb_read_offload_lists result kind)
  file(STRINGS ${offload_file} lines REGEX "^${kind} ")
  list(TRANSFORM lines REPLACE "^${kind} +(.*)$" "\\1")
  list(TRANSFORM lines REPLACE "([^ ]+)" "\"\\1\",")
  list(TRANSFORM lines PREPEND "(const char *const[]){")
  list(TRANSFORM lines APPEND " NULL}")
  list(JOIN lines ", " lists)
  set(${result} "${lists}" PARENT_SCOPE)
endfunction()

mb_read_offload_lists(offload_transports transport)
mb_read_offload_lists(offload_yes_in_any_case yes_in_any_case)
mb_read_offload_lists(offload_yes_exactly yes_exactly)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/offload_requests.h @ONLY CONTENT
"/* Generated from data/offload-requests.txt. */
#define MB_OFFLOAD_TRANSPORTS @offload_transports@
#define MB_OFFLOAD_YES_IN_ANY_CASE @offload_yes_in_any_case@
#define MB_OFFLOAD_YES_EXACTLY @offload_yes_exactly@
")
