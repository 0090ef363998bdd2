roundel_library(net_http roundel_base)
target_link_libraries(roundel_net_http PRIVATE absl::strings Boost::headers OpenSSL::Crypto)
