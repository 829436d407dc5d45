find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)

clary_layer(html PUBLIC clary_base)
clary_embed(clary_html embedded_assets.h
  ${CHART_JS} ${CMAKE_CURRENT_SOURCE_DIR}/draw_charts.js ${CMAKE_CURRENT_SOURCE_DIR}/styles.css)
