clary_layer(nn PUBLIC clary_kernels)
