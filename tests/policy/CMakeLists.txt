roundel_test(policy roundel_policy)
