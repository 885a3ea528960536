cmake_minimum_required(VERSION 3.25)
project(hetq VERSION 0.1.0 LANGUAGES CXX)

option(HETQ_TESTS "Build the unit tests" OFF)
option(HETQ_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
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
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # GCC 12 reports overlaps that are not there in std::string.
endif()
if(HETQ_WERROR)
  add_compile_options(-Werror)
endif()

find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(SQLite3_LIBRARY NAMES libsqlite3.a sqlite3 REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_library(EXPAT_LIBRARY NAMES libexpat.a expat REQUIRED)
find_package(EXPAT REQUIRED)
foreach(name elf lz4 z zstd)
  string(TOUPPER ${name} variable)
  find_library(${variable}_LIBRARY NAMES lib${name}.a ${name} REQUIRED)
endforeach()
find_package(CURL 7.85 REQUIRED)
find_package(Threads REQUIRED)
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)

include(CheckLinkerFlag)
check_linker_flag(CXX -static HETQ_CAN_LINK_STATICALLY)
option(HETQ_STATIC "Link hetq statically, which starts a third sooner" ${HETQ_CAN_LINK_STATICALLY})

add_subdirectory(src)

if(HETQ_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
endif()
