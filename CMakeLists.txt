cmake_minimum_required(VERSION 4.4)
project(hetq VERSION 0.1.0 LANGUAGES CXX)

# Cross-compilers for aarch64 lag a release behind.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16
   AND NOT CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "hetq needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Name a newer one in CXX, and remove ${PROJECT_BINARY_DIR}.")
endif()

option(HETQ_TESTS "Build the unit tests" OFF)
option(HETQ_REDFISH "Build hetq-redfish, which needs libcurl" ON)
option(HETQ_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The submit hook is a shared library that is made of the same objects.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE}")
endif()

# Designated initialisers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_UNITY_BUILD)
  add_compile_options(-Wno-subobject-linkage) # GCC takes the sources of a batch for headers.
endif()
if(HETQ_WERROR)
  add_compile_options(-Werror)
endif()

find_package(fmt REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(SQLITECPP_INCLUDE_DIR SQLiteCpp/SQLiteCpp.h REQUIRED)
find_library(EXPAT_LIBRARY NAMES libexpat.a expat REQUIRED)
find_package(EXPAT REQUIRED)
foreach(name elf lz4 SQLiteCpp sqlite3 z zstd)
  string(TOUPPER ${name} variable)
  find_library(${variable}_LIBRARY NAMES lib${name}.a ${name} REQUIRED)
endforeach()
if(HETQ_REDFISH)
  find_package(CURL 7.85 REQUIRED)
endif()
foreach(part core extra pthreads)
  find_library(EVENT_${part}_LIBRARY event_${part} REQUIRED)
endforeach()
find_package(Threads REQUIRED)
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)

include(CheckLinkerFlag)
check_linker_flag(CXX -static HETQ_CAN_LINK_STATICALLY)
option(HETQ_STATIC "Link hetq statically, which starts a third sooner" ${HETQ_CAN_LINK_STATICALLY})
if(HETQ_STATIC)
  # The other programs and the hook load glibc, but a host's C++ library may be older than GCC's.
  add_link_options(-static-libstdc++ -static-libgcc)
endif()

add_subdirectory(src)
include(cmake/install.cmake)

if(HETQ_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
endif()
