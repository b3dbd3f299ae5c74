# @package _global_
harness: null
