"""ND4J's ops that are not served, so that asking for one is not taken for a typo."""

_NAMES_BY_REASON = {
    "loops and branches are the ops while_loop, scan and cond": """
        Assert Conditional enter Enter exit expose if loop_cond merge next_iteration Return
        return Scope scope Switch switch While while
    """,
    "a graph has no tensor lists": """
        clone_list create_list gather_list pick_list read_list scatter_list size_list split_list
        stack_list TensorArrayConcatV3 tensorarrayconcatv3 TensorArrayCreateV3 tensorarraycreatev3
        TensorArrayGatherV3 tensorarraygatherv3 TensorArrayIdentityV3 tensorarrayidentityv3
        TensorArrayReadV3 tensorarrayreadv3 TensorArrayScatterV3 tensorarrayscatterv3
        TensorArraySizeV3 tensorarraysizev3 TensorArraySplitV3 tensorarraysplitv3 tensorarrayv3
        TensorArrayV3 tensorarraywritev3 TensorArrayWriteV3 unstack_list write_list
    """,
    "there is no string dtype": """
        compat_string_split split_string
    """,
    "ops for one algorithm, such as t-SNE or word2vec, are not served": """
        barnes_edge_forces barnes_gains barnes_symmetrized cbow cell_contains ctc_beam
        firas_sparse knn_mindistance skipgram
    """,
    "hashes, and sparse or bit-packed encodings, are not served": """
        compare_and_bitpack compat_sparse_to_dense decode_bitmap decode_threshold encode_bitmap
        encode_threshold hashcode
    """,
    "a request cannot use the server's files or console": """
        print_affinity print_variable restorev2 savev2
    """,
    "it is part of ND4J's own machinery or tests": """
        ExternalErrorsFn gradientbackwards grid_free meta_postulate meta_predicate
        meta_predicate_inverted meta_reduce noop test_output_reshape test_scalar testcustom
        testop2i2o TestOp2i2o testreduction
    """,
}

LACKING = {name: reason for reason, names in _NAMES_BY_REASON.items() for name in names.split()}
"""By ND4J's name or alias: why it is not served."""
