if(RDMA_STACK_FUZZ)
    file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*.cpp)
    foreach(source ${fuzzers})
        cmake_path(GET source STEM name)
        add_executable(fuzz-${name} ${source})
        target_link_libraries(fuzz-${name} PRIVATE restart core -fsanitize=fuzzer)
        set_target_properties(fuzz-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    endforeach()
    return()
endif()

find_package(Catch2 REQUIRED)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE restart core Catch2::Catch2)
# Optimising Catch2's macros takes far longer than running them.
target_compile_options(unit-tests PRIVATE -O0 -Wp,-U_FORTIFY_SOURCE)
set_target_properties(unit-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(RDMA_STACK_PRECOMPILE)
    target_precompile_headers(unit-tests PRIVATE unit/catch.h)
    set_source_files_properties(unit/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -fno-sanitize=all)
endif()
add_test(NAME unit COMMAND unit-tests)

# The distro's Python first: that is where its pytest package lands.
find_program(PYTHON python3 HINTS /usr/bin REQUIRED)
set(binary $<TARGET_FILE:rdma-stack>)
if(CMAKE_CROSSCOMPILING_EMULATOR)
    # The emulator's command ends in glibc's loader, which hands on the wrapper's path.
    # That is how `rdma-stack restart` finds the other wrapper. Dash cannot start with as few file descriptors
    # as some tests leave.
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
    foreach(name rdma-stack-restart rdma-stack)
        file(GENERATE OUTPUT ${name}
             CONTENT "#!/bin/bash\nexec ${emulator} --argv0 \"$0\" $<TARGET_FILE:${name}> \"$@\"\n"
             FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    endforeach()
    set(binary ${CMAKE_CURRENT_BINARY_DIR}/rdma-stack)
endif()
set(pytest ${CMAKE_COMMAND} -E env RDMA_STACK=${binary} ${PYTHON} -B -m pytest)
# One test for each file, so that they can run side by side.
file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
list(REMOVE_ITEM cli_tests ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_audit_fabric.py) # all of it is in cli-extra
foreach(file ${cli_tests})
    string(REGEX REPLACE ".*/test_(.*)\\.py" "cli-\\1" name ${file})
    add_test(NAME ${name} COMMAND ${pytest} ${file} -m "not fabric and not tools")
endforeach()
add_test(NAME cli-extra COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/cli -m "fabric or tools")
set_tests_properties(cli-extra PROPERTIES LABELS extra)
