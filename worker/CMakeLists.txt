add_subdirectory(messages)
psmgate_folder(worker USES base messages storage transport PACKAGES libxxhash gnutls EXCEPT main.c)

# Only some builds of xxHash choose their vector code at run time, which triples its speed.
include(CheckFunctionExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::libxxhash)
check_function_exists(XXH3_64bits_withSeed_dispatch HAVE_XXH_DISPATCH)
target_compile_definitions(worker PRIVATE $<$<BOOL:${HAVE_XXH_DISPATCH}>:HAVE_XXH_DISPATCH>)

add_executable(psmgate-worker main.c)
target_link_libraries(psmgate-worker PRIVATE worker)
set_target_properties(psmgate-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PSMGATE_PRIVATE_DIR})
psmgate_transport_host(psmgate-worker)
