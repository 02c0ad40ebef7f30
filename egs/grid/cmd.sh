# shellcheck shell=bash disable=SC2034
# Words to put before a stage's command, such as (nice -n 19).
cpu_cmd=()   # stages 1 and 2
train_cmd=() # stages 3 and 4
