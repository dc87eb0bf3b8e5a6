if(TARGET cholesky_cuda)
  bench_part(bench_cholesky systems/cholesky.cpp LINK cholesky_matrix cholesky_cuda)
endif()
