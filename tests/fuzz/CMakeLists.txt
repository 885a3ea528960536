# Other presets only compile it, so that it cannot rot.
add_library(hetq_hook_fuzzer OBJECT hook_fuzzer.cpp)
target_link_libraries(hetq_hook_fuzzer PUBLIC hetq_hook)
target_compile_definitions(hetq_hook_fuzzer PRIVATE HETQ_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
if(CMAKE_CXX_FLAGS MATCHES "fuzzer")
  add_executable(hook_fuzzer)
  target_link_libraries(hook_fuzzer PRIVATE hetq_hook_fuzzer)
  target_link_options(hook_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
