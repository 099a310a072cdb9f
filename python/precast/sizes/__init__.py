"""Formulas for sizes and other numbers that are known only at run time.

The formulas are in the tool's expression language (src/expr), which has Python's syntax and rules.

    operators     the table of operators
    formulas      a formula as a tree, and its text
    parser        from text back to a tree
    normal_form   integer formulas as polynomials with bounds, so that equal sizes have equal text
    products      a formula as a list of factors, with its sums left as they are
    symbolic      numbers with a formula and no value, on which Triton's decorators are run
"""
