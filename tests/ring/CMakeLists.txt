roundel_test(ring roundel_ring)
