#pragma once

// RapidCheck's adapter uses GoogleTest without including it.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
