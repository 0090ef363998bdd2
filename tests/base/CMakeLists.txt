roundel_test(base roundel_base)
