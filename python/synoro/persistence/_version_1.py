"""From the entries of format version 1, which stored each object's attributes, to records.

This module never changes: its names are those of version 1 files and the names that they first
had in version 2. What a type has changed since then is in the `migrations` of its schema.
"""

from typing import Any, NamedTuple

from synoro.persistence._records import Record, SchemaError
from synoro.persistence.schemas import SCHEMAS


class _Type(NamedTuple):
    tag: str
    field_names: dict[str, str]  # by attribute
    dropped_attributes: frozenset[str]  # those that version 2 derives


def _define_type(tag: str, fields: str, dropped: str = "") -> _Type:
    """Each word of `fields` is "attribute:field", or a name that both share."""
    names = [word.split(":") for word in fields.split()]
    return _Type(tag, {pair[0]: pair[-1] for pair in names}, frozenset(dropped.split()))


_TYPES = {
    "AdaBoostClassifier": _define_type(
        "AdaBoostClassifier",
        "n_features_in_:n_features feature_names_in_:feature_names classes_:classes estimator_:base_estimator "
        "estimators_:estimators estimator_weights_:estimator_weights estimator_errors_:estimator_errors "
        "resampled_:is_resampled",
        dropped="n_classes_",
    ),
    "BaggingClassifier": _define_type(
        "BaggingClassifier",
        "n_features_in_:n_features feature_names_in_:feature_names _names:column_labels _draw:sampler "
        "_seeds:seeds estimator_:base_estimator classes_:classes estimators_:estimators "
        "weights_:estimator_weights oob_score_:oob_score oob_decision_function_:oob_probabilities",
        dropped="n_classes_",
    ),
    "BaggingRegressor": _define_type(
        "BaggingRegressor",
        "n_features_in_:n_features feature_names_in_:feature_names _names:column_labels _draw:sampler "
        "_seeds:seeds estimator_:base_estimator estimators_:estimators oob_score_:oob_score "
        "oob_prediction_:oob_predictions",
    ),
    "Bootstrap": _define_type("Bootstrap", ""),
    "ClusterClassifier": _define_type(
        "ClusterClassifier",
        "n_features_in_:n_features feature_names_in_:feature_names classes_:classes estimators_:estimators "
        "outliers_:outlier_indices clusters_:sample_clusters _router:router _class_of:cluster_classes",
    ),
    "CostSensitiveClassifier": _define_type(
        "CostSensitiveClassifier",
        "n_features_in_:n_features feature_names_in_:feature_names classes_:classes model_:estimator "
        "costs_:cost_matrix _calibration:calibrator",
        dropped="calibrated_",
    ),
    "DecisionTreeClassifier": _define_type(
        "DecisionTreeClassifier",
        "_schema:schema tree_:tree max_features_:max_features _gappy:features_with_missing classes_:classes",
        dropped="n_features_in_ feature_names_in_ n_outputs_ _woods n_classes_",
    ),
    "DecisionTreeRegressor": _define_type(
        "DecisionTreeRegressor",
        "_schema:schema tree_:tree max_features_:max_features _gappy:features_with_missing",
        dropped="n_features_in_ feature_names_in_ n_outputs_ _woods",
    ),
    "EvolutionarySearchCV": _define_type(
        "EvolutionarySearchCV",
        "cv_results_:cv_results n_splits_:n_splits _split_sizes:mean_split_sizes multimetric_:is_multimetric "
        "best_index_:best_index best_score_:best_score best_params_:best_params best_estimator_:best_estimator "
        "refit_time_:refit_time support_:feature_mask selected_features_:selected_features",
    ),
    "EvolvedNetworkClassifier": _define_type(
        "EvolvedNetworkClassifier",
        "_encoder:encoder classes_:classes loss_curve_:loss_curve _network:network loss_:loss",
    ),
    "GridSearchCV": _define_type(
        "GridSearchCV",
        "cv_results_:cv_results n_splits_:n_splits _split_sizes:mean_split_sizes multimetric_:is_multimetric "
        "best_index_:best_index best_score_:best_score best_params_:best_params best_estimator_:best_estimator "
        "refit_time_:refit_time",
    ),
    "KDTree": _define_type("KDTree", "_search:estimator"),
    "KNeighborsClassifier": _define_type(
        "KNeighborsClassifier",
        "_schema:schema _index:index effective_metric_:effective_metric "
        "effective_metric_params_:effective_metric_params feature_weights_:feature_weights "
        "_classes:output_classes _targets:targets",
        dropped="n_features_in_ feature_names_in_ n_samples_fit_ algorithm_ classes_ outputs_2d_ _tally_width "
        "_shared_query",
    ),
    "KNeighborsRegressor": _define_type(
        "KNeighborsRegressor",
        "_schema:schema _index:index effective_metric_:effective_metric "
        "effective_metric_params_:effective_metric_params feature_weights_:feature_weights _targets:targets "
        "outputs_2d_:is_multi_output",
        dropped="n_features_in_ feature_names_in_ n_samples_fit_ algorithm_ _tally_width _shared_query",
    ),
    "LinearRegression": _define_type(
        "LinearRegression",
        "_schema:schema _basis:basis _fits:fits _steps:selection_steps _is_flat:is_single_output "
        "_has_counts:has_frequency_weights _fingerprint:fingerprint",
        dropped="n_features_in_ feature_names_in_ _coefficients _origins",
    ),
    "LogisticRegression": _define_type(
        "LogisticRegression",
        "_schema:schema _basis:basis classes_:classes _modelled:modeled_classes n_iter_:n_iter "
        "_coefficients:coefficients",
        dropped="n_features_in_ feature_names_in_",
    ),
    "Logit": _define_type(
        "Logit",
        "_schema:schema _basis:basis classes_:classes _modelled:modeled_classes n_iter_:n_iter _fit:fit "
        "_fingerprint:fingerprint",
        dropped="n_features_in_ feature_names_in_ _coefficients",
    ),
    "MLPClassifier": _define_type(
        "MLPClassifier",
        "_schema:schema _network:network _record:training_state validation_scores_:validation_scores "
        "best_validation_score_:best_validation_score best_loss_:best_loss classes_:classes",
        dropped="n_features_in_ feature_names_in_ n_iter_ t_ loss_ loss_curve_ n_layers_ n_outputs_ out_activation_",
    ),
    "MLPRegressor": _define_type(
        "MLPRegressor",
        "_schema:schema _network:network _record:training_state validation_scores_:validation_scores "
        "best_validation_score_:best_validation_score best_loss_:best_loss",
        dropped="n_features_in_ feature_names_in_ n_iter_ t_ loss_ loss_curve_ n_layers_ n_outputs_ out_activation_",
    ),
    "NaiveBayes": _define_type(
        "NaiveBayes",
        "_schema:schema classes_:classes class_count_:class_counts class_prior_:class_priors _counts:multinomial "
        "_gaussians:gaussian _discrete:categorical _bin_ends:bin_edges structure_:structure",
        dropped="n_features_in_ feature_names_in_",
    ),
    "NearestNeighbors": _define_type(
        "NearestNeighbors",
        "_schema:schema _index:index effective_metric_:effective_metric "
        "effective_metric_params_:effective_metric_params feature_weights_:feature_weights",
        dropped="n_features_in_ feature_names_in_ n_samples_fit_ algorithm_",
    ),
    "NeuroFuzzyClassifier": _define_type(
        "NeuroFuzzyClassifier",
        "_encoder:encoder classes_:classes loss_curve_:loss_curve _system:fuzzy_system _extents:feature_bounds "
        "_shares:rule_coverage n_iter_:n_iter",
        dropped="n_rules_",
    ),
    "NuSVC": _define_type(
        "NuSVC",
        "_schema:schema _machines:binary_models _slacks:slacks _fitted_C:fitted_C objective_:objective "
        "gap_:max_violation margin_:margin n_iter_:n_iter fit_status_:fit_status classes_:classes "
        "class_weight_:class_weights _calibration:calibration",
        dropped="n_features_in_ feature_names_in_ support_ n_support_ intercept_ shape_fit_ support_vectors_ "
        "dual_coef_ gamma_ probA_ probB_",
    ),
    "NuSVR": _define_type(
        "NuSVR",
        "_schema:schema _machines:binary_models _slacks:slacks _fitted_C:fitted_C objective_:objective "
        "gap_:max_violation margin_:margin n_iter_:n_iter fit_status_:fit_status",
        dropped="n_features_in_ feature_names_in_ support_ n_support_ intercept_ shape_fit_ support_vectors_ "
        "dual_coef_ gamma_",
    ),
    "OneClassSVM": _define_type(
        "OneClassSVM",
        "_schema:schema _machines:binary_models _slacks:slacks _fitted_C:fitted_C objective_:objective "
        "gap_:max_violation margin_:margin n_iter_:n_iter fit_status_:fit_status",
        dropped="n_features_in_ feature_names_in_ support_ n_support_ intercept_ shape_fit_ support_vectors_ "
        "dual_coef_ gamma_ offset_",
    ),
    "PolynomialRegression": _define_type(
        "PolynomialRegression",
        "_schema:schema _basis:basis _fits:fits _steps:selection_steps _is_flat:is_single_output "
        "_has_counts:has_frequency_weights _fingerprint:fingerprint",
        dropped="n_features_in_ feature_names_in_ _coefficients _origins",
    ),
    "RandomForestClassifier": _define_type(
        "RandomForestClassifier",
        "_schema:schema _draws:sampling classes_:classes estimators_:estimators oob_score_:oob_score "
        "oob_decision_function_:oob_probabilities",
        dropped="n_features_in_ feature_names_in_ n_outputs_ _woods n_classes_",
    ),
    "RandomForestRegressor": _define_type(
        "RandomForestRegressor",
        "_schema:schema _draws:sampling estimators_:estimators oob_score_:oob_score oob_prediction_:oob_predictions",
        dropped="n_features_in_ feature_names_in_ n_outputs_ _woods",
    ),
    "ResampledClassifier": _define_type(
        "ResampledClassifier",
        "n_features_in_:n_features feature_names_in_:feature_names classes_:classes model_:estimator "
        "_present:class_is_present _corrections:prior_corrections class_counts_:class_counts",
    ),
    "SVC": _define_type(
        "SVC",
        "_schema:schema _machines:binary_models _slacks:slacks _fitted_C:fitted_C objective_:objective "
        "gap_:max_violation margin_:margin n_iter_:n_iter fit_status_:fit_status classes_:classes "
        "class_weight_:class_weights _calibration:calibration",
        dropped="n_features_in_ feature_names_in_ support_ n_support_ intercept_ shape_fit_ support_vectors_ "
        "dual_coef_ gamma_ probA_ probB_",
    ),
    "SVR": _define_type(
        "SVR",
        "_schema:schema _machines:binary_models _slacks:slacks _fitted_C:fitted_C objective_:objective "
        "gap_:max_violation margin_:margin n_iter_:n_iter fit_status_:fit_status",
        dropped="n_features_in_ feature_names_in_ support_ n_support_ intercept_ shape_fit_ support_vectors_ "
        "dual_coef_ gamma_",
    ),
    "SelectedEnsemble": _define_type(
        "SelectedEnsemble",
        "n_features_in_:n_features feature_names_in_:feature_names classes_:classes estimators_:estimators "
        "names_:candidate_names accuracies_:candidate_accuracies support_:is_selected selected_:selected_names",
    ),
    "SequentialClassifier": _define_type(
        "SequentialClassifier",
        "n_features_in_:n_features feature_names_in_:feature_names classes_:classes first_:first_estimator "
        "model_:second_estimator _selector:column_selector selected_features_:selected_features "
        "rows_:sample_indices",
    ),
    "StackingClassifier": _define_type(
        "StackingClassifier",
        "n_features_in_:n_features feature_names_in_:feature_names classes_:classes estimators_:estimators "
        "_members:named_estimators _sklearn_output_config:output_config stack_method_:stack_methods "
        "_encoder:passthrough_encoder final_estimator_:final_estimator",
        dropped="named_estimators_",
    ),
    "TableEncoder": _define_type(
        "TableEncoder",
        "_schema:schema _keeps_zeros:preserves_sparsity _layout:layout _levels:categories "
        "_recodings:category_maps _shifts:offsets _spreads:scales _fills:fill_values origins_:source_features "
        "_sklearn_output_config:output_config",
        dropped="n_features_in_ feature_names_in_",
    ),
    "VotingClassifier": _define_type(
        "VotingClassifier",
        "n_features_in_:n_features feature_names_in_:feature_names classes_:classes estimators_:estimators "
        "_members:named_estimators _sklearn_output_config:output_config weights_:estimator_weights",
        dropped="named_estimators_",
    ),
    "bagging.draw": _define_type(
        "ensemble.bagging_sampler",
        "rows:n_samples chances:sample_probabilities size:n_drawn_samples repeats_rows:bootstrap width:n_features "
        "columns:n_drawn_features repeats_columns:bootstrap_features",
    ),
    "bayes.counts": _define_type("naive_bayes.multinomial", "columns:features logs:log_probabilities"),
    "bayes.discrete": _define_type(
        "naive_bayes.categorical", "column:feature parents parent_levels:parent_category_counts logs:log_probabilities"
    ),
    "bayes.gaussians": _define_type(
        "naive_bayes.gaussian", "columns:features origins:offsets units:scales means deviations:standard_deviations"
    ),
    "bayes.structure": _define_type(
        "naive_bayes.structure", "_schema:schema _strengths:edge_information", dropped="edges"
    ),
    "comparison.baseline_classifier": _define_type(
        "comparison.baseline_classifier", "classes_:classes shares_:class_priors answer_:prediction"
    ),
    "comparison.baseline_regressor": _define_type("comparison.baseline_regressor", "answer_:prediction"),
    "comparison.tuned_classifier": _define_type(
        "comparison.tuned_classifier",
        "n_features_in_:n_features feature_names_in_:feature_names best_params_:best_params classes_:classes "
        "model_:estimator",
    ),
    "comparison.tuned_regressor": _define_type(
        "comparison.tuned_regressor",
        "n_features_in_:n_features feature_names_in_:feature_names best_params_:best_params model_:estimator "
        "centre_:target_offset spread_:target_scale",
    ),
    "ensemble.one_class": _define_type("ensemble.constant_classifier", "classes_:classes"),
    "hybrid.fuzzy_system": _define_type(
        "hybrid.fuzzy_system",
        "centres:centers sharpness:precisions dislikes:category_penalties biases conclusions:consequents",
    ),
    "hybrid.layers": _define_type("Layers", ""),
    "hybrid.range": _define_type("Range", ""),
    "linear.basis": _define_type("linear.basis", "terms:design scaling"),
    "linear.fingerprint": _define_type("linear.fingerprint", "columns:features targets weights"),
    "linear.least_squares": _define_type(
        "linear.least_squares_fit",
        "basis name:target_name coefficients remainders:coefficient_remainders origin:target_offset "
        "rows:n_observations total:total_norm residual:residual_norm log_precision allowed:is_selected "
        "kept:is_estimated factor:cholesky_factor obstacle:no_inference_reason robust:robust_covariance",
    ),
    "linear.likelihood": _define_type(
        "linear.logit_fit",
        "basis classes coefficients kept:is_estimated factor:cholesky_factor uncertainty:covariance "
        "rows:n_observations log_likelihood null_log_likelihood is_firth value:objective "
        "null_value:null_objective converged separation",
    ),
    "linear.powers": _define_type(
        "linear.polynomial_design",
        "schema shares:category_frequencies references:reference_categories products:monomials centres:centers "
        "units:scales",
    ),
    "linear.scaling": _define_type("linear.scaling", "shifts:offsets scales intercept:has_intercept"),
    "linear.step": _define_type("linear.selection_step", "term action df f_statistic p_value criterion_change"),
    "linear.terms": _define_type("linear.design", "schema shares:category_frequencies references:reference_categories"),
    "linear.uncertainty": _define_type("linear.covariance", "root:factor blind:non_estimable_directions unit:scale"),
    "neighbors.built_index": _define_type("neighbors.index", "schema distance rows:samples algorithm"),
    "neighbors.distance": _define_type(
        "neighbors.distance", "name spec:metric profiles:category_embeddings kept:active_columns factors:cosine_scales"
    ),
    "neighbors.spec": _define_type("neighbors.metric", "form:reduction p terms:column_terms takes_gaps:allows_missing"),
    "neighbors.supplied_index": _define_type(
        "neighbors.precomputed_index", "schema function:distance_function rows:distances"
    ),
    "neighbors.terms": _define_type(
        "neighbors.column_terms", "spans:scales weights nominal:is_categorical free_gaps:ignores_missing"
    ),
    "neural.network": _define_type("neural_network.network", "shape:architecture parameters"),
    "neural.record": _define_type(
        "neural_network.training_state",
        "generator moments:optimizer_moments steps:n_steps rows_seen:n_samples_seen iterations:n_iter loss losses "
        "validation_losses validation_scores",
    ),
    "neural.shape": _define_type(
        "neural_network.architecture", "sizes:layer_sizes transfers:activations classifies:is_classifier"
    ),
    "sklearn.MaxAbsScaler": _define_type(
        "sklearn.MaxAbsScaler",
        "n_features_in_:n_features feature_names_in_:feature_names n_samples_seen_:n_samples_seen "
        "max_abs_:max_abs scale_:scale _sklearn_output_config:output_config",
    ),
    "sklearn.MinMaxScaler": _define_type(
        "sklearn.MinMaxScaler",
        "n_features_in_:n_features feature_names_in_:feature_names n_samples_seen_:n_samples_seen min_:min "
        "scale_:scale data_min_:data_min data_max_:data_max data_range_:data_range "
        "_sklearn_output_config:output_config",
    ),
    "sklearn.Normalizer": _define_type(
        "sklearn.Normalizer",
        "n_features_in_:n_features feature_names_in_:feature_names _sklearn_output_config:output_config",
    ),
    "sklearn.RobustScaler": _define_type(
        "sklearn.RobustScaler",
        "n_features_in_:n_features feature_names_in_:feature_names center_:center scale_:scale "
        "_sklearn_output_config:output_config",
    ),
    "sklearn.StandardScaler": _define_type(
        "sklearn.StandardScaler",
        "n_features_in_:n_features feature_names_in_:feature_names n_samples_seen_:n_samples_seen mean_:mean "
        "var_:var scale_:scale _sklearn_output_config:output_config",
    ),
    "svm.calibration": _define_type(
        "svm.calibration", "slopes offsets has_weight:class_has_weight by_pairs:is_pairwise"
    ),
    "svm.kernel": _define_type("svm.kernel", "name:type gamma coef0 degree"),
    "svm.machines": _define_type(
        "svm.binary_models",
        "classes:n_classes one_vs_rest training_rows:n_samples support:support_indices counts:support_counts "
        "coefficients:dual_coefficients intercepts kernel vectors:support_vectors "
        "weight_vectors:primal_coefficients",
    ),
    "tables.levels": _define_type("data.categories", "values shares:frequencies"),
    "tables.schema": _define_type(
        "data.schema", "width:n_features names:feature_names levels:categories zones:time_zones"
    ),
    "tables.selector": _define_type(
        "data.column_selector", "n_features_in_:n_features _names:selected_names _sklearn_output_config:output_config"
    ),
    "tree.nodes": _define_type(
        "tree.structure",
        "n_features columns:features rights:right_children thresholds level_bits:category_bits "
        "gaps_left:missing_goes_left values impurity:impurities n_node_samples:sample_counts "
        "weighted_n_node_samples:sample_weights",
    ),
    "pipeline": _define_type("sklearn.Pipeline", "steps"),
    "tree.woods": _define_type("tree.woods", "trees schema"),
}
TAGS = frozenset(_TYPES)
OBSOLETE_TAGS = frozenset({"tree.woods"})
"""Types that only dropped attributes refer to."""


def convert_entry(tag: str, content: Any) -> Record:
    """Return the record for the decoded `content` of a version 1 entry."""
    old_type = _TYPES[tag]
    record = Record(old_type.tag, {})
    parameter_names = () if tag in OBSOLETE_TAGS else SCHEMAS[old_type.tag].parameters
    attributes = _get_attributes(tag, content)
    for name, value in attributes.items():
        if name in old_type.field_names:
            record.state[old_type.field_names[name]] = value
        elif name in parameter_names:
            record.parameters[name] = value
        elif name not in old_type.dropped_attributes:
            record.user_attributes[name] = value
    if "_woods" in attributes and "_woods" in old_type.dropped_attributes:
        return _use_predicting_trees(record, attributes["_woods"]["trees"])
    return record


def _use_predicting_trees(record: Record, trees: list[Record]) -> Record:
    """Version 1 predicted from its own list of `trees`, which an edit of `tree_` or `estimators_` did not change."""
    if "tree" in record.state:
        [tree] = trees
        return record.replace({"tree": tree})
    estimators = {estimator["tree"]: estimator for estimator in record["estimators"]}
    template = record["estimators"][0]
    return record.replace({"estimators": [estimators.get(tree) or template.replace({"tree": tree}) for tree in trees]})


def _get_attributes(tag: str, content: Any) -> dict[str, Any]:
    if tag == "pipeline" and type(content) is list:
        steps = [tuple(step) if type(step) is list else step for step in content]
        return {"steps": steps, "verbose": False, "transform_input": None}
    if tag == "neighbors.built_index" and type(content) is tuple:
        return dict(zip(("schema", "distance", "rows", "algorithm"), content, strict=True))
    if type(content) is not dict or not all(type(name) is str for name in content):
        raise SchemaError(f"{tag}: expected a dict of attributes")
    return content
