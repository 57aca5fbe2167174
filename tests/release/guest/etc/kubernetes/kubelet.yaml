apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
enableServer: false
makeIPTablesUtilChains: false
clusterDNS: [10.0.2.15]
resolvConf: ""
