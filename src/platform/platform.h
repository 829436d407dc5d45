#pragma once

#include "platform/data_folder.h"
#include "platform/database.h"
#include "platform/jobs/job_store.h"
#include "platform/logs/log_store.h"
#include "platform/logs/metric_store.h"
#include "platform/objects/object_store.h"
#include "platform/resource_store.h"

namespace clary::platform {

// All that is stored in one data folder. Thread-safe, and shared between processes.
struct Platform {
  explicit Platform(DataFolder data_folder)
      : folder(std::move(data_folder)),
        database(folder.database_file()),
        objects(database, folder.objects()),
        logs(database, folder.logs()),
        metrics(database),
        jobs(database),
        resources(database) {}

  DataFolder folder;
  Database database;
  ObjectStore objects;
  LogStore logs;
  MetricStore metrics;
  JobStore jobs;
  ResourceStore resources;
};

}  // namespace clary::platform
