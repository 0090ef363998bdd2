# If the compiler is a conda environment's, so is every library, whether or not that is activated.
# ROUNDEL_ENVIRONMENT is then its folder. The compiler itself adds the rpath.
cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH compiler_folder)
cmake_path(GET compiler_folder PARENT_PATH compiler_prefix)
if(IS_DIRECTORY ${compiler_prefix}/conda-meta)
  set(ROUNDEL_ENVIRONMENT ${compiler_prefix})
  list(PREPEND CMAKE_PREFIX_PATH ${ROUNDEL_ENVIRONMENT})
endif()
