/* The Fortran library. It calls the PMPI_ functions of its ABI, and takes parameters as gfortran
 * passes them: by address, with the lengths of strings at the end, and 1 for .TRUE.. */
#pragma once

#include "mpi/languages/fortran.h"
#include "sentinels.h"

/* Weak, so that a profiler may define the name too. */
#define EXPORT_AS(function, name) \
    extern EXPORT typeof(function)(name) __attribute__((weak, alias(#function)))
