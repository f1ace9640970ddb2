cmake_minimum_required(VERSION 3.20)
project(psmgate VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "File transfer, name resolution and telemetry for Omni-Path clusters")

set(PSMGATE_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")
option(PSMGATE_TESTS "Build the tests and benchmarks, and treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the installed layout, so the gateway finds its worker the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(PSMGATE_PRIVATE_DIR ${PROJECT_BINARY_DIR}/lib/psmgate)

add_compile_definitions(_GNU_SOURCE PSMGATE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -fstack-protector-strong
                    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>)
add_link_options(LINKER:--as-needed,-z,relro,-z,now)
if(PSMGATE_TESTS)
  add_compile_options(-Werror)
endif()
if(PSMGATE_SANITIZE)
  # Line tables are all that a sanitizer's report needs, and compile a fifth faster than -g.
  set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O1 -g1 -pipe")
  add_compile_options(-fsanitize=${PSMGATE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PSMGATE_SANITIZE})
  add_compile_definitions(PSMGATE_SANITIZED)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
include(cmake/folders.cmake)

add_subdirectory(base)
add_subdirectory(transport)
add_subdirectory(storage)
add_subdirectory(worker)
add_subdirectory(server)
add_subdirectory(api)
add_subdirectory(cli)
add_subdirectory(web)
add_subdirectory(deploy)

if(PSMGATE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
elseif(EXISTS ${PROJECT_SOURCE_DIR}/tests)
  add_subdirectory(tests/adapter/device EXCLUDE_FROM_ALL) # for scripts/demo
endif()
