clary_layer(console PUBLIC clary_api PRIVATE clary_data clary_html)
clary_embed_folder(clary_console page_files ${CMAKE_CURRENT_SOURCE_DIR}/pages *)
