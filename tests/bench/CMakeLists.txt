roundel_test(bench roundel_bench)
