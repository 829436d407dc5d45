#pragma once

#include <cstddef>

namespace clary::kernels {

// What one thread keeps between the tasks of one loop.
struct Worker {
  // 64-byte aligned, with whatever an earlier loop left there.
  std::byte* scratch = nullptr;
  // The tasks' own note of what `scratch` holds; -1 when a loop starts.
  int held = -1;
};

using TaskFunction = void (*)(const void* context, int task, Worker&);
void run_tasks(int count, size_t scratch_bytes, TaskFunction, const void* context);

// Runs body(task, worker) for each task on all threads, and returns when all are done. A thread
// takes consecutive tasks, then steals from those that are behind. Bodies must not throw or nest.
template <class Body>
void parallel_for(int count, size_t scratch_bytes, const Body& body) {
  const TaskFunction call = [](const void* context, int task, Worker& worker) {
    (*static_cast<const Body*>(context))(task, worker);
  };
  run_tasks(count, scratch_bytes, call, &body);
}

// Runs body(first, end) over [0, size) in pieces of `grain`.
template <class Body>
void parallel_ranges(int size, int grain, const Body& body) {
  parallel_for((size + grain - 1) / grain, 0, [&](int task, Worker&) {
    const int first = task * grain;
    body(first, size - first < grain ? size : first + grain);
  });
}

// The calling thread's space for what the tasks of one kernel share; valid until its next call.
std::byte* shared_scratch(size_t bytes);

}  // namespace clary::kernels
