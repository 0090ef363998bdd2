roundel_test(router roundel_base)
