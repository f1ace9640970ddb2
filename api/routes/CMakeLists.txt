psmgate_folder(routes
               USES base cluster doctor events exports fabric files http journal lanes names paths peers transfers web)
psmgate_embed(routes openapi_yaml ${PROJECT_SOURCE_DIR}/openapi.yaml)
