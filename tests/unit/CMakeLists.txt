find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(hetq_tests rig.cpp support.cpp ${sources})
target_link_libraries(hetq_tests PRIVATE hetq_cli hetq_hook GTest::gmock_main rapidcheck ${Z_LIBRARY})
target_compile_definitions(hetq_tests PRIVATE HETQ_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The tests' own code is not worth the time that optimising it takes.
target_compile_options(hetq_tests PRIVATE -O0)
add_test(NAME unit COMMAND hetq_tests)
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=300")

# Show what hetq reads from a script or a capture, for tests that compare it with the real thing.
add_executable(hetq_probe probe.cpp)
target_link_libraries(hetq_probe PRIVATE hetq_app)
