roundel_test(item roundel_item Boost::headers)
