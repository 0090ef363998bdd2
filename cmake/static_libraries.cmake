# The libraries that every request runs through are linked from their archives. A call into a shared
# library is indirect, as are its own calls and thread-local variables, which costs a tenth of a put.
# Link-time optimisation, a profiled layout and a static jemalloc each gain 5% at most.

# conda-forge has an archive only of RocksDB.
if(ROUNDEL_ENVIRONMENT)
  return()
endif()

# Only RocksDB has a target for its archive, so the others' targets are pointed at theirs.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "^(absl::|gRPC::|protobuf::libprotobuf$)")
foreach(library IN LISTS imported)
  foreach(property IMPORTED_LOCATION IMPORTED_LOCATION_NONE IMPORTED_LOCATION_RELEASE
                   IMPORTED_LOCATION_DEBUG)
    get_target_property(location ${library} ${property})
    if(location MATCHES "^(.*)\\.so[.0-9]*$")
      set_target_properties(${library} PROPERTIES ${property} ${CMAKE_MATCH_1}.a)
    endif()
  endforeach()
endforeach()

# Their notices go wherever the binary does.
foreach(package libabsl-dev libgrpc-dev libprotobuf-dev librocksdb-dev)
  configure_file(/usr/share/doc/${package}/copyright licenses/${package} COPYONLY)
endforeach()
