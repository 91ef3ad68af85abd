/* The ABI's constants as words. Each returns NULL for a value it does not know. */
#pragma once

const char *pt_sample_bit_name(unsigned bit);	     /* 0 is "IP". */
const char *pt_branch_sample_bit_name(unsigned bit); /* 0 is "USER". */
const char *pt_branch_type_name(unsigned type);	     /* Of pt_branch_type; 1 is "cond". */
