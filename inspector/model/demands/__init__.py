"""What TFLite's kernels demand of an op before they run it, and the output shapes that they compute.

`table.DEMANDS` has the rows, `table.unmet_demands` puts them to one op, and `search.find_faults` to a model.
"""
