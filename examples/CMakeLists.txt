add_executable(example_counter counter.cc)
target_link_libraries(example_counter PRIVATE roundel_client)
roundel_use_precompiled(example_counter product_headers)
# gRPC's -pthread defines this macro, which glibc ignores but the precompiled headers lack.
target_compile_options(example_counter PRIVATE -U_REENTRANT)
