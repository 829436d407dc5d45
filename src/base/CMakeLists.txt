find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(LibArchive REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)

clary_layer(base
  PUBLIC Boost::json fmt::fmt Threads::Threads
  PRIVATE spdlog::spdlog ICU::uc LibArchive::LibArchive OpenSSL::Crypto ZLIB::ZLIB)
