# One library for each folder. A layer uses only those that are defined before it.
function(hetq_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;PRIVATE;WITHOUT")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${name}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/(main|lua_module)\\.cpp$")
  list(REMOVE_ITEM sources ${layer_WITHOUT})
  add_library(hetq_${name} STATIC ${sources})
  target_include_directories(hetq_${name} PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(hetq_${name} PUBLIC ${layer_USES} PRIVATE ${layer_PRIVATE})
endfunction()

# No I/O and no clock.
hetq_layer(model)
hetq_layer(match USES hetq_model)
hetq_layer(schedule USES hetq_match)
hetq_layer(slurmtext USES hetq_model)
hetq_layer(advise
  USES hetq_match hetq_slurmtext
  PRIVATE nlohmann_json::nlohmann_json ${ZSTD_LIBRARY} ${LZ4_LIBRARY} ${Z_LIBRARY})
hetq_layer(forecast USES hetq_schedule hetq_slurmtext PRIVATE Threads::Threads)

hetq_layer(sys USES hetq_model PRIVATE Threads::Threads)
# The part of site/ that the catalogue's compiler needs before the rest can be built.
file(GLOB toml_sources site/toml_*.cpp site/catalogue_file.cpp)
add_library(hetq_toml STATIC ${toml_sources})
target_link_libraries(hetq_toml PUBLIC hetq_model)
hetq_layer(site
  USES hetq_advise hetq_sys
  PRIVATE hetq_toml EXPAT::EXPAT nlohmann_json::nlohmann_json ${ELF_LIBRARY} ${Z_LIBRARY}
  WITHOUT ${toml_sources})
hetq_layer(hook USES hetq_site)
hetq_layer(engine
  USES hetq_forecast hetq_site
  PRIVATE ${SQLITECPP_LIBRARY} ${SQLITE3_LIBRARY} Threads::Threads nlohmann_json::nlohmann_json)
hetq_layer(app USES hetq_engine PRIVATE nlohmann_json::nlohmann_json)
hetq_layer(web
  USES hetq_app
  PRIVATE ${EVENT_extra_LIBRARY} ${EVENT_pthreads_LIBRARY} ${EVENT_core_LIBRARY})
hetq_layer(cli USES hetq_app)

target_include_directories(hetq_model SYSTEM PUBLIC
  $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
# Two compile a library's own code. The others would bring their libraries into the submit hook.
set_source_files_properties(model/fmt_library.cpp site/toml_library.cpp advise/binary.cpp
  advise/gpu_code.cpp site/binary_file.cpp site/capture_reader.cpp site/hwloc_xml.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(hetq_toml SYSTEM PUBLIC "${TOML_INCLUDE_DIR}")
target_compile_definitions(hetq_toml PUBLIC TOML_HEADER_ONLY=0)
target_include_directories(hetq_engine SYSTEM PRIVATE "${SQLITECPP_INCLUDE_DIR}")
target_include_directories(hetq_sys SYSTEM PRIVATE "${ASIO_INCLUDE_DIR}")
set_source_files_properties(cli/help.cpp PROPERTIES
  COMPILE_DEFINITIONS HETQ_VERSION="${PROJECT_VERSION}")

function(hetq_embed layer kind pattern)
  file(GLOB files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/data/${pattern}")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/embedded_data_${kind}.cpp")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DFILES=${files}" "-DOUTPUT=${output}"
            -DFUNCTION=embedded_${kind}_files -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
    DEPENDS ${files} "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
    VERBATIM)
  target_sources(hetq_${layer} PRIVATE "${output}")
  set_source_files_properties("${output}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
hetq_embed(site workload workloads.toml)
hetq_embed(web web "web/*")

add_executable(hetq_catalogue_compiler site/catalogue_compiler/main.cpp)
target_link_libraries(hetq_catalogue_compiler PRIVATE hetq_toml hetq_sys)
file(GLOB gpu_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/data/gpus/*.toml")
set(catalogue_source "${CMAKE_CURRENT_BINARY_DIR}/embedded_data_catalogue.cpp")
add_custom_command(
  OUTPUT "${catalogue_source}"
  COMMAND hetq_catalogue_compiler "${catalogue_source}" ${gpu_files}
  DEPENDS hetq_catalogue_compiler ${gpu_files}
  VERBATIM)
target_sources(hetq_site PRIVATE "${catalogue_source}")
set_source_files_properties("${catalogue_source}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Much of a short command's time goes on faulting its code in, so these two are kept small.
# Their copies of std::string's functions serve all layers, and must not copy with `rep movsb`.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-mstringop-strategy=libcall HETQ_HAS_STRING_STRATEGY)
foreach(layer engine cli)
  target_compile_options(hetq_${layer} PRIVATE $<$<CONFIG:Release>:-Os
    $<$<BOOL:${HETQ_HAS_STRING_STRATEGY}>:-mstringop-strategy=libcall>>)
endforeach()

add_library(hetq_main OBJECT cli/main.cpp)
target_link_libraries(hetq_main PUBLIC hetq_cli)
add_executable(hetq)
target_link_libraries(hetq PRIVATE hetq_main)
if(HETQ_STATIC)
  # SQLite refers to dlopen for extensions, which hetq never loads.
  target_link_options(hetq PRIVATE -static "LINKER:--wrap=dlopen,--defsym=__wrap_dlopen=abort")
  # GCC's start-up code would walk every unwind record, for a third of a short command's time. Its
  # references are weak, so renaming them skips that, and exceptions use the linker's index instead.
  target_link_options(hetq PRIVATE
    "LINKER:--eh-frame-hdr,--wrap=__register_frame_info,--wrap=__deregister_frame_info")
endif()

# The same program for the systemd unit. What runs as root gets the system's libraries, with their
# updates, and a random address.
add_executable(hetq-system)
target_link_libraries(hetq-system PRIVATE hetq_main)

# Programs of their own, so that no other command loads HTTP or TLS.
add_executable(hetq-serve web/main.cpp)
target_link_libraries(hetq-serve PRIVATE hetq_web)
add_dependencies(hetq hetq-serve)
if(HETQ_REDFISH)
  hetq_layer(redfish
    USES hetq_sys hetq_slurmtext nlohmann_json::nlohmann_json
    PRIVATE CURL::libcurl)
  add_executable(hetq-redfish redfish/main.cpp)
  target_link_libraries(hetq-redfish PRIVATE hetq_redfish)
  add_dependencies(hetq hetq-redfish)
endif()

# Lua's functions come from slurmctld, which loads this.
add_library(hetq_hook_module MODULE hook/lua_module.cpp)
set_target_properties(hetq_hook_module PROPERTIES
  PREFIX "" OUTPUT_NAME hetq_hook LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_link_libraries(hetq_hook_module PRIVATE hetq_hook)
target_link_options(hetq_hook_module PRIVATE "LINKER:-z,nodelete,--exclude-libs,ALL")
add_dependencies(hetq hetq_hook_module)

# Slurm's commands are links to hetq, in a folder that is on nobody's PATH unless they put it there.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/slurm" "${PROJECT_BINARY_DIR}/install/slurm")
foreach(name noderes sacct sacctmgr salloc sbatch scancel scontrol sinfo squeue srun sshare)
  file(CREATE_LINK ../hetq "${PROJECT_BINARY_DIR}/slurm/${name}" SYMBOLIC)
  file(CREATE_LINK ../../../bin/hetq "${PROJECT_BINARY_DIR}/install/slurm/${name}" SYMBOLIC)
endforeach()
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/examples" "${PROJECT_BINARY_DIR}/examples" SYMBOLIC)
