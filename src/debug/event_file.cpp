#include "debug/event_file.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/hash.h"
#include "base/time.h"

namespace clary::debug {
namespace {

using protozero::pbf_reader;
using protozero::pbf_writer;

namespace field {
constexpr int event_time = 1, event_step = 2, event_version = 3, event_summary = 5;
constexpr int summary_value = 1, value_tag = 1, value_scalar = 2, value_tensor = 8;
constexpr int tensor_type = 1, tensor_shape = 2, tensor_content = 4, shape_dimension = 2, dimension_size = 1;
}  // namespace field

// By DataType.
constexpr std::array<int, 8> tensorflow_types{1, 2, 19, 14, 3, 9, 4, 10};
constexpr size_t head_bytes = 12;
// smdebug takes this in place of the payload's checksum, and refuses a true one.
constexpr std::string_view smdebug_footer = "\xB3\xC0\x2D\x06";

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string masked_checksum(std::string_view bytes) {
  uint32_t checksum = 0;
  for (const char byte : hash_of(HashKind::crc32c, bytes))
    checksum = checksum << 8 | static_cast<unsigned char>(byte);
  return bytes_of(std::rotr(checksum, 15) + 0xA282EAD8U);
}

std::string record_head(uint64_t size) { return bytes_of(size) + masked_checksum(bytes_of(size)); }

std::string event_start(int64_t step) {
  std::string bytes;
  pbf_writer event(bytes);
  event.add_double(field::event_time, static_cast<double>(now_in_milliseconds()) / 1000);
  event.add_int64(field::event_step, step);
  return bytes;
}

void write_checked_record(std::ostream& file, const std::string& event) {
  file << record_head(event.size()) << event << masked_checksum(event);
}

// The key and the length that go before a field's bytes.
std::string field_start(uint32_t number, size_t size) {
  std::string bytes;
  protozero::add_varint_to_buffer(&bytes, number << 3 | 2);
  protozero::add_varint_to_buffer(&bytes, size);
  return bytes;
}

pbf_reader inside(pbf_reader message, int number) {
  if (!message.next(number, protozero::pbf_wire_type::length_delimited))
    throw InputError("the record holds no tensor");
  return message.get_message();
}

}  // namespace

// Built from the inside out, so that the values, which come last, are never copied.
void write_tensor_record(std::ostream& file, int64_t step, const std::string& name,
                         const TensorView& tensor) {
  if (tensor.type == DataType::bf16) {
    std::vector<float> wide(tensor.count());
    tensor.read(0, wide.size(), wide.data());
    return write_tensor_record(file, step, name,
                               view_of(DataType::f32, tensor.shape, wide.data(), wide.size()));
  }
  std::string shape;
  for (const int64_t extent : tensor.shape) {
    pbf_writer dimensions(shape);
    pbf_writer(dimensions, field::shape_dimension).add_int64(field::dimension_size, extent);
  }
  std::string start;
  pbf_writer(start).add_enum(field::tensor_type, tensorflow_types.at(static_cast<size_t>(tensor.type)));
  start += field_start(field::tensor_shape, shape.size()) + shape +
           field_start(field::tensor_content, tensor.bytes.size());
  const auto wrap = [&](int number, const std::string& before) {
    start = before + field_start(number, start.size() + tensor.bytes.size()) + start;
  };
  wrap(field::value_tensor, field_start(field::value_tag, name.size()) + name);
  wrap(field::summary_value, "");
  wrap(field::event_summary, event_start(step));
  file << record_head(start.size() + tensor.bytes.size()) << start << tensor.bytes << smdebug_footer;
}

TensorView read_tensor_record(std::string_view record) {
  using enum protozero::pbf_wire_type;
  if (record.size() < head_bytes + smdebug_footer.size()) throw InputError("the record is cut short");
  const pbf_reader event(&record[head_bytes], record.size() - head_bytes - smdebug_footer.size());
  pbf_reader message =
      inside(inside(inside(event, field::event_summary), field::summary_value), field::value_tensor);
  TensorView tensor;
  while (message.next()) {
    if (message.tag_and_type() == protozero::tag_and_type(field::tensor_type, varint)) {
      const auto* type = std::ranges::find(tensorflow_types, message.get_enum());
      if (type == tensorflow_types.end()) throw InputError("the tensor's type is not supported");
      tensor.type = static_cast<DataType>(type - tensorflow_types.begin());
    } else if (message.tag_and_type() == protozero::tag_and_type(field::tensor_shape, length_delimited)) {
      for (pbf_reader shape = message.get_message(); shape.next(field::shape_dimension, length_delimited);) {
        pbf_reader dimension = shape.get_message();
        tensor.shape.push_back(dimension.next(field::dimension_size, varint) ? dimension.get_int64() : 0);
      }
    } else if (message.tag_and_type() == protozero::tag_and_type(field::tensor_content, length_delimited)) {
      const protozero::data_view content = message.get_view();
      tensor.bytes = {content.data(), content.size()};
    } else {
      message.skip();
    }
  }
  tensor.count();
  return tensor;
}

void write_version_record(std::ostream& file) {
  std::string event = event_start(0);
  pbf_writer(event).add_string(field::event_version, "brain.Event:2");
  write_checked_record(file, event);
}

void write_scalar_record(std::ostream& file, int64_t step, const std::string& name, double value) {
  std::string entry;
  pbf_writer(entry).add_string(field::value_tag, name);
  pbf_writer(entry).add_float(field::value_scalar, static_cast<float>(value));
  entry = field_start(field::summary_value, entry.size()) + entry;
  write_checked_record(file, event_start(step) + field_start(field::event_summary, entry.size()) + entry);
}

}  // namespace clary::debug
