roundel_test(bench roundel_bench)
# gRPC's -pthread defines this macro, which glibc ignores but the precompiled headers lack.
target_compile_options(bench_test PRIVATE -U_REENTRANT)
