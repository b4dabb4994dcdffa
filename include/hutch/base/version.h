/* The version that every program of the project reports. */
#pragma once

#define HUTCH_VERSION "0.1.0"
