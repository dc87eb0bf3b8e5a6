if(TARGET tandem::tbb)
  bench_part(bench_tbb_mixed systems/tandem_tbb.cpp LINK tandem::tbb)
endif()
