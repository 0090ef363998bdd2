roundel_test(trigger roundel_trigger)
