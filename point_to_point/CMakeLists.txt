mb_add_benchmark(msgrate msgrate.c LIBRARIES mb_smb)
foreach(name tagmatch_flood tagmatch_order tagmatch_rate_mt)
  mb_add_benchmark(${name} ${name}.c)
endforeach()
