#include "platform/transform/object_transform.h"

#include <zlib.h>

#include <deque>
#include <thread>

#include "platform/serving/model_server.h"
#include "platform/transform/records.h"

namespace clary::platform {
namespace {

using namespace std::chrono_literals;

constexpr size_t max_answer_bytes = size_t{256} << 20;

void read_gzip(ObjectStore& objects, const Location& input, const ObjectStore::Sink& sink) {
  z_stream stream{};
  constexpr int gzip_header = 16;
  if (inflateInit2(&stream, MAX_WBITS + gzip_header) != Z_OK) throw Error("out of memory");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  std::vector<Bytef> block(1 << 16);
  int status = Z_STREAM_END;
  objects.read(input, [&](std::string_view bytes) {
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.begin()));
    stream.avail_in = bytes.size();
    while (stream.avail_in > 0 || (status == Z_OK && stream.avail_out == 0)) {
      // A file may be several joined.
      if (status == Z_STREAM_END) inflateReset(&stream);
      stream.next_out = block.data();
      stream.avail_out = block.size();
      status = inflate(&stream, Z_NO_FLUSH);
      if (status < 0 && status != Z_BUF_ERROR) throw InputError("it is not valid gzip");
      sink({reinterpret_cast<const char*>(block.data()), block.size() - stream.avail_out});
    }
  });
  if (status != Z_STREAM_END) throw InputError("its gzip data ends early");
}

}  // namespace

// One object's requests, several at once.
class ObjectTransformer::Pipeline {
 public:
  Pipeline(const ObjectTransformer& owner, const ObjectStore::Sink& output, std::stop_token stop)
      : owner_(owner), spec_(owner.spec_), output_(output), stop_(std::move(stop)) {}

  void add(std::string_view record, int64_t line) {
    std::string payload;
    try {
      payload = filter_input(spec_, record) + (spec_.splits_lines ? "\n" : "");
    } catch (const InputError& error) {
      throw InputError("line {}: {}", line, error.what());
    }
    if (count_ == owner_.batching_.max_records || body_.size() + payload.size() > owner_.batching_.max_bytes)
      flush();
    if (count_++ == 0) next_.first_line = line;
    next_.last_line = line;
    body_ += payload;
    if (spec_.joins_input) next_.records.emplace_back(record);
  }

  void finish() {
    flush();
    while (!sent_.empty()) collect();
  }

 private:
  struct Batch {
    std::shared_ptr<net::SocketCall> call;
    std::future<net::SocketResult> result;
    std::vector<std::string> records;
    int64_t first_line = 0;
    int64_t last_line = 0;
  };

  void flush() {
    if (std::exchange(count_, 0) == 0) return;
    if (std::ssize(sent_) == owner_.batching_.concurrency) collect();
    next_.call = std::make_shared<net::SocketCall>(
        net::Request{.method = "POST", .path = "/invocations", .body = std::exchange(body_, {})},
        spec_.timeout, max_answer_bytes, [stop = stop_] { return stop.stop_requested(); });
    for (const auto& [name, value] :
         {std::pair("Content-Type", spec_.content_type), {"Accept", owner_.batching_.accept}}) {
      if (!value.empty()) next_.call->request.headers.emplace_back(name, value);
    }
    send(sent_.emplace_back(std::exchange(next_, {})));
  }

  void send(Batch& batch) {
    if (stop_.stop_requested()) throw Error("the job ended");
    owner_.slots_->acquire();
    batch.result = call_later(owner_.client_, batch.call, [slots = owner_.slots_] { slots->release(); });
  }

  net::Response await(Batch& batch) {
    for (int64_t retries = 0;; send(batch)) {
      net::SocketResult result = batch.result.get();
      const int status = result.kind == net::SocketResult::Kind::answered ? result.response.status : 500;
      if (status / 100 == 2) return std::move(result.response);
      if ((status < 500 && status != 429) || retries++ == spec_.retries)
        throw InputError("{}", describe_model_error(result, *batch.call));
      std::this_thread::sleep_for(100ms * retries * retries);
    }
  }

  void collect() {
    Batch& batch = sent_.front();
    std::string answer;
    try {
      net::Response response = await(batch);
      answer = spec_.edits_output() ? edit_output(spec_, batch.records, response.body,
                                                  response.content_type.starts_with("text/csv"))
                                    : std::move(response.body);
    } catch (const InputError& error) {
      if (!spec_.splits_lines) throw;
      throw InputError("{}: {}",
                       batch.first_line == batch.last_line
                           ? fmt::format("line {}", batch.first_line)
                           : fmt::format("lines {} to {}", batch.first_line, batch.last_line),
                       error.what());
    }
    if (spec_.assembles_lines && !answer.ends_with('\n')) answer += '\n';
    output_(answer);
    sent_.pop_front();
  }

  const ObjectTransformer& owner_;
  const TransformSpec& spec_;
  const ObjectStore::Sink& output_;
  std::stop_token stop_;
  std::string body_;
  size_t count_ = 0;
  Batch next_;
  std::deque<Batch> sent_;
};

void ObjectTransformer::transform(const Location& input, const Location& output,
                                  const std::stop_token& stop) {
  objects_.write(output, [&](const ObjectStore::Sink& sink) {
    Pipeline pipeline(*this, sink, stop);
    RecordSplitter lines(spec_.is_csv(), batching_.max_bytes,
                         [&](std::string_view record, int64_t line) { pipeline.add(record, line); });
    std::string whole;
    const ObjectStore::Sink take = [&](std::string_view bytes) {
      if (spec_.splits_lines) return lines.write(bytes);
      if (whole.append(bytes).size() > batching_.max_bytes)
        throw InputError("it is larger than MaxPayloadInMB; raise that, or set SplitType to Line");
    };
    spec_.is_gzip ? read_gzip(objects_, input, take) : objects_.read(input, take);
    lines.finish();
    if (!whole.empty()) pipeline.add(whole, 1);
    pipeline.finish();
  });
}

}  // namespace clary::platform
