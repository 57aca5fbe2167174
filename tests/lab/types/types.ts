// The published types of Grafana and the Prometheus Operator, as they look in JSON.
import type * as grafana from "@grafana/schema";
import type * as heatmap from "@grafana/schema/dist/esm/raw/composable/heatmap/panelcfg/x/HeatmapPanelCfg_types.gen";
import type * as stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as table from "@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type * as timeseries from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";
import type * as operator from "@kubernetes-models/prometheus-operator/monitoring.coreos.com/v1";

// An enum becomes its values.
type Json<T> = unknown extends T ? T : T extends string ? `${T}` : { [K in keyof T]: Json<T[K]> };
// Grafana fills in the options that a panel leaves out.
type Some<T> = T extends unknown[] ? T : { [K in keyof T]?: Some<T[K]> };
type Plugin<Options, Custom> = Some<Json<{ options: Options; custom: Custom }>>;

export interface Types {
  dashboard: Json<grafana.Dashboard>;
  heatmap: Plugin<heatmap.Options, heatmap.FieldConfig>;
  stat: Plugin<stat.Options, never>;
  table: Plugin<table.Options, table.FieldConfig>;
  timeseries: Plugin<timeseries.Options, timeseries.FieldConfig>;
  PodMonitor: operator.IPodMonitor;
  PrometheusRule: operator.IPrometheusRule;
  ServiceMonitor: operator.IServiceMonitor;
}
