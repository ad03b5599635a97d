cmake_minimum_required(VERSION 3.20)
file(STRINGS VERSION version LIMIT_COUNT 1)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS VERSION)
project(rdma-stack VERSION ${version} LANGUAGES CXX)

option(BUILD_TESTING "Build the tests (needs Catch2 and pytest)" OFF)
option(RDMA_STACK_WERROR "Treat warnings as errors" OFF)
option(RDMA_STACK_SANITIZE "Build with ASan and UBSan" OFF)
option(RDMA_STACK_PRECOMPILE "Precompile the standard headers, for a quicker build" OFF)
option(RDMA_STACK_FUZZ "Build the libFuzzer targets (needs Clang)" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers)
if(RDMA_STACK_WERROR)
    add_compile_options(-Werror)
endif()
if(RDMA_STACK_SANITIZE OR RDMA_STACK_FUZZ)
    # The check of virtual calls needs a pipe, and raises a false alarm in the tests that leave no descriptor free.
    add_compile_options(-fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
    add_link_options(-fsanitize=address,undefined)
endif()
if(RDMA_STACK_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(LINKED REQUIRED IMPORTED_TARGET libsystemd>=239 inih jansson libkmod libmnl libudev)
# Only the headers: a host may lack libibverbs, so it is opened on first use.
pkg_check_modules(OPENED REQUIRED libibverbs)

# Each source is compiled once: `core` is in both programs, and `restart` only in rdma-stack-restart.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.cpp)
list(FILTER sources EXCLUDE REGEX "^src/(main.cpp|restart/|cli/restart/)")
add_library(core OBJECT ${sources})
target_include_directories(core PUBLIC src)
target_include_directories(core SYSTEM PUBLIC ${OPENED_INCLUDE_DIRS})
target_link_libraries(core PUBLIC PkgConfig::LINKED ${CMAKE_DL_LIBS})
set_source_files_properties(src/cli/help.cpp PROPERTIES COMPILE_DEFINITIONS RDMA_STACK_VERSION="${PROJECT_VERSION}")
include(GNUInstallDirs)
file(RELATIVE_PATH sbin_from_bin "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_SBINDIR}")
set_source_files_properties(src/cli/restart_command.cpp PROPERTIES
    COMPILE_DEFINITIONS RDMA_STACK_SBIN_FROM_BIN="${sbin_from_bin}")

file(GLOB_RECURSE restart_sources CONFIGURE_DEPENDS src/restart/*.cpp)
add_library(restart OBJECT ${restart_sources})
target_link_libraries(restart PUBLIC core)

# The packages are built without, and so catch a missing #include.
if(RDMA_STACK_PRECOMPILE)
    target_precompile_headers(core PRIVATE <algorithm> <charconv> <functional> <map> <memory> <optional> <set> <span>
        <stdexcept> <string> <unordered_map> <unordered_set> <vector>)
    target_precompile_headers(restart REUSE_FROM core)
endif()

add_executable(rdma-stack src/main.cpp)
target_link_libraries(rdma-stack PRIVATE core)
file(GLOB restart_cli_sources CONFIGURE_DEPENDS src/cli/restart/*.cpp)
add_executable(rdma-stack-restart ${restart_cli_sources})
target_link_libraries(rdma-stack-restart PRIVATE restart core)

include(cmake/Install.cmake OPTIONAL)

if(BUILD_TESTING OR RDMA_STACK_FUZZ)
    enable_testing()
    add_subdirectory(tests)
endif()
