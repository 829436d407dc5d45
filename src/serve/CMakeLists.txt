find_package(prometheus-cpp REQUIRED CONFIG)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

clary_layer(serve PUBLIC clary_models clary_net PRIVATE prometheus-cpp::core PkgConfig::re2)
clary_embed_python(clary_serve
  handlers/bootstrap.py handlers/clary_context.py handlers/clary_pytorch.py handlers/clary_huggingface.py
  handlers/clary_sagemaker.py handlers/clary_torchserve.py handlers/clary_worker.py)
