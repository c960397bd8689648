# Not a test of CTest's: tests/runtime/jit/test_session.py builds its packages and runs it.
add_executable(session_test fixture.cpp linking_test.cpp waiting_test.cpp)
target_include_directories(session_test PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(session_test PRIVATE -O0)
target_link_libraries(session_test PRIVATE GTest::gmock_main mlpk::session Threads::Threads)
