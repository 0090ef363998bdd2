add_executable(example_counter counter.cc)
target_link_libraries(example_counter PRIVATE roundel_client)

# cmake_project is a project of its own. This keeps it, and Roundel::client, building.
add_executable(example_hello cmake_project/hello.cc)
target_link_libraries(example_hello PRIVATE Roundel::client)
