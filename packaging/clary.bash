source <(clary completion bash)
