"""Static checks: would a TFLite release, the GPU delegate or the Edge TPU take this model?"""
