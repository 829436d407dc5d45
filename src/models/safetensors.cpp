#include "models/safetensors.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/json.h"

namespace clary::models {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t max_header_bytes = 100'000'000;

uint64_t element_bytes(const std::string& dtype) {
  static const std::map<std::string, uint64_t> sizes{{"F64", 8}, {"F32", 4}, {"F16", 2}, {"BF16", 2},
                                                     {"I64", 8}, {"I32", 4}, {"I16", 2}, {"I8", 1},
                                                     {"U8", 1},  {"BOOL", 1}};
  if (!sizes.contains(dtype)) throw InputError("its type {} is not supported", dtype);
  return sizes.at(dtype);
}

const char* dtype_of(nn::Type type) {
  return type == nn::Type::f32 ? "F32" : type == nn::Type::bf16 ? "BF16" : "I8";
}

Shape whole_numbers(const json::object& entry, std::string_view key) {
  const json::value* list = entry.if_contains(key);
  const auto is_whole = [](const json::value& item) { return item.is_int64() && item.get_int64() >= 0; };
  if (list == nullptr || !list->is_array() || !std::ranges::all_of(list->get_array(), is_whole)) {
    throw InputError("\"{}\" is not a list of whole numbers", key);
  }
  Shape numbers;
  for (const json::value& item : list->get_array()) numbers.push_back(item.get_int64());
  return numbers;
}

float widen_half(uint16_t bits) {
  // Moving the bits into a float's fields leaves the exponent short by the difference in bias.
  const float finite = std::bit_cast<float>((bits & 0x7FFFU) << 13) * 0x1p112F;
  const float magnitude = (bits & 0x7C00) != 0x7C00 ? finite : (bits & 0x3FF) != 0 ? NAN : INFINITY;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

float widen_bfloat(uint16_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }

}  // namespace

SafetensorsReader::SafetensorsReader(std::vector<fs::path> files) : files_(std::move(files)) {
  for (size_t file = 0; file < files_.size(); ++file) {
    try {
      read_header(file);
    } catch (const InputError& error) {
      throw InputError("{} is not a usable weights file: {}. Download or save it again.",
                       files_[file].string(), error.what());
    }
  }
}

void SafetensorsReader::read_header(size_t file) {
  std::ifstream stream(files_[file], std::ios::binary);
  if (!stream || !fs::is_regular_file(files_[file])) throw InputError("it is missing or cannot be read");
  const uint64_t file_bytes = fs::file_size(files_[file]);
  std::string start(sizeof(uint64_t), '\0');
  if (!stream.read(start.data(), start.size())) throw InputError("it is truncated, at {} bytes", file_bytes);
  if (start == "version ") throw InputError("it is a Git LFS pointer (run `git lfs pull`)");
  uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, start.data(), start.size());
  if (header_bytes > max_header_bytes) throw InputError("it is not in the safetensors format");
  const uint64_t data_start = start.size() + header_bytes;
  if (data_start > file_bytes) throw InputError("it is truncated inside its header");
  std::string text(header_bytes, '\0');
  stream.read(text.data(), text.size());
  const json::value header = parse_json(text, "its header");
  if (!header.is_object()) throw InputError("its header is not a JSON object");

  std::vector<std::pair<uint64_t, uint64_t>> extents;
  for (const auto& [key, value] : header.get_object()) {
    const std::string name(key);
    if (!value.is_object()) throw InputError("the header's entry for {} is not an object", name);
    const json::object& fields = value.get_object();
    if (name == "__metadata__") {
      for (const auto& field : fields)
        metadata_[field.key()] = json_member<std::string>(fields, field.key()).value_or("");
      continue;
    }
    Entry entry{json_member<std::string>(fields, "dtype").value_or(""), whole_numbers(fields, "shape"), file,
                0};
    const Shape extent = whole_numbers(fields, "data_offsets");
    auto bytes = static_cast<double>(element_bytes(entry.dtype));
    for (const int64_t size : entry.shape) bytes *= static_cast<double>(size);
    if (extent.size() != 2 || static_cast<double>(extent[1] - extent[0]) != bytes) {
      throw InputError("the shape of {} does not match its size", name);
    }
    entry.offset = data_start + extent[0];
    extents.emplace_back(entry.offset, data_start + extent[1]);
    if (!entries_.emplace(name, std::move(entry)).second) throw InputError("{} is in two shards", name);
  }
  std::ranges::sort(extents);
  uint64_t covered = data_start;
  for (const auto& [first, end] : extents) {
    if (first != covered) throw InputError("its tensors overlap or leave gaps");
    covered = end;
  }
  if (covered != file_bytes) {
    throw InputError("it is {}, with {} bytes where its header describes {}",
                     covered > file_bytes ? "truncated" : "too long", file_bytes, covered);
  }
}

nn::Type SafetensorsReader::type_of(const std::string& name) const {
  const Entry& entry = entries_.at(name);
  if (entry.dtype == "F32" || entry.dtype == "F16") return nn::Type::f32;
  if (entry.dtype == "BF16") return nn::Type::bf16;
  if (entry.dtype == "I8") return nn::Type::i8;
  throw InputError("{}: {} has the type {}; save the model in float32, float16 or bfloat16",
                   files_[entry.file].string(), name, entry.dtype);
}

void SafetensorsReader::read(const std::string& name, nn::View to) const {
  const Entry& entry = entries_.at(name);
  const auto read_bytes = [&](void* into, size_t bytes) {
    std::ifstream stream(files_[entry.file], std::ios::binary);
    if (!stream.seekg(entry.offset).read(static_cast<char*>(into), bytes)) {
      throw InputError("cannot read {} from {}", name, files_[entry.file].string());
    }
  };
  if (entry.dtype == dtype_of(to.type)) return read_bytes(to.data, to.bytes());
  if (to.type != nn::Type::f32 || (entry.dtype != "F16" && entry.dtype != "BF16")) {
    throw InputError("{}: {} has the type {}, expected {}", files_[entry.file].string(), name, entry.dtype,
                     dtype_of(to.type));
  }
  std::vector<uint16_t> narrow(to.size());
  read_bytes(narrow.data(), narrow.size() * sizeof(uint16_t));
  std::ranges::transform(narrow, to.row(0), entry.dtype == "F16" ? widen_half : widen_bfloat);
}

void write_safetensors(const fs::path& path, std::vector<NamedTensor> tensors, const Metadata& metadata) {
  // Widest first keeps every tensor aligned, which readers that map the file rely on.
  std::ranges::stable_sort(tensors, std::greater(),
                           [](const NamedTensor& tensor) { return size_of(tensor.values.type); });
  json::object header;
  json::object& notes = header["__metadata__"].emplace_object();
  for (const auto& [key, value] : metadata) notes[key] = value;
  uint64_t offset = 0;
  for (const auto& [name, shape, values] : tensors) {
    header[name] = {{"dtype", dtype_of(values.type)},
                    {"shape", json::array(shape.begin(), shape.end())},
                    {"data_offsets", json::array{offset, offset + values.bytes()}}};
    offset += values.bytes();
  }
  std::string text = to_json(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t header_bytes = text.size();
  AtomicFile file(path);
  file.write({reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes});
  file.write(text);
  for (const NamedTensor& tensor : tensors)
    file.write({static_cast<const char*>(tensor.values.data), tensor.values.bytes()});
  file.commit();
}

}  // namespace clary::models
