package deploy_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

const chart = "deploy/helm/gpupulse-exporter"

// manifest has the fields of the chart's objects that the tests read, of all kinds at once.
type manifest struct {
	Kind     string
	Metadata metadata
	Data     map[string]string
	Spec     struct {
		Selector struct {
			MatchLabels map[string]string `yaml:"matchLabels"`
			// A Service has its labels directly under selector.
			Labels map[string]string `yaml:",inline"`
		}
		Template struct {
			Metadata metadata
			Spec     pod
		}
		Endpoints      []endpoint `yaml:"podMetricsEndpoints"`
		TrafficPolicy  string     `yaml:"internalTrafficPolicy"`
		Groups         []ruleGroup
		AttachMetadata struct{ Node bool } `yaml:"attachMetadata"`
		Claim          struct {
			Devices struct {
				Requests []struct{ Exactly deviceRequest }
			}
		} `yaml:"spec"`
	}
}

type deviceRequest struct {
	Class       string `yaml:"deviceClassName"`
	Mode        string `yaml:"allocationMode"`
	AdminAccess bool   `yaml:"adminAccess"`
}

type metadata struct {
	Name, Namespace     string
	Labels, Annotations map[string]string
}

type pod struct {
	HostPID          bool              `yaml:"hostPID"`
	RuntimeClassName string            `yaml:"runtimeClassName"`
	NodeSelector     map[string]string `yaml:"nodeSelector"`
	SecurityContext  security          `yaml:"securityContext"`
	ServiceAccount   string            `yaml:"serviceAccountName"`
	Claims           []struct {
		Name     string
		Template string `yaml:"resourceClaimTemplateName"`
	} `yaml:"resourceClaims"`
	Affinity struct {
		Node struct {
			Required struct {
				Terms []nodeTerm `yaml:"nodeSelectorTerms"`
			} `yaml:"requiredDuringSchedulingIgnoredDuringExecution"`
		} `yaml:"nodeAffinity"`
	}
	InitContainers []container `yaml:"initContainers"`
	Containers     []container
	Volumes        []volume
}

type volume struct {
	Name     string
	HostPath struct{ Path string }   `yaml:"hostPath"`
	EmptyDir struct{ Medium string } `yaml:"emptyDir"`
}

type mount struct {
	Name     string
	Path     string `yaml:"mountPath"`
	ReadOnly bool   `yaml:"readOnly"`
}

type nodeTerm struct {
	Expressions []struct {
		Key, Operator string
		Values        []string
	} `yaml:"matchExpressions"`
}

type container struct {
	Name      string
	Image     string
	Args      []string
	Env       []variable
	Ports     []struct{ Name string }
	Resources struct {
		Requests, Limits map[string]string
		Claims           []struct{ Name string }
	}
	SecurityContext security `yaml:"securityContext"`
	Liveness        probe    `yaml:"livenessProbe"`
	Readiness       probe    `yaml:"readinessProbe"`
	Mounts          []mount  `yaml:"volumeMounts"`
}

type variable struct{ Name, Value string }

type security struct {
	RunAsNonRoot             bool                  `yaml:"runAsNonRoot"`
	Seccomp                  struct{ Type string } `yaml:"seccompProfile"`
	AllowPrivilegeEscalation *bool                 `yaml:"allowPrivilegeEscalation"`
	ReadOnlyRoot             bool                  `yaml:"readOnlyRootFilesystem"`
	Privileged               bool
	Capabilities             capabilities
}

type capabilities struct{ Add, Drop []string }

type probe struct {
	HTTP struct{ Port, Path string } `yaml:"httpGet"`
	TCP  struct{ Port string }       `yaml:"tcpSocket"`
}

type endpoint struct {
	Port, Interval, Scheme string
	Params                 map[string][]string
	Relabelings            []relabeling
}

type relabeling struct {
	Sources     []string `yaml:"sourceLabels"`
	Target      string   `yaml:"targetLabel"`
	Replacement string
}

type ruleGroup struct {
	Name, Interval string
	Rules          []rule
}

type rule struct {
	Record, Alert, Expr, For string
	Labels, Annotations      map[string]string
}

// release is what `helm template` prints, by kind.
type release map[string][]manifest

// render renders a chart with values, which are YAML.
func render(t *testing.T, path, values string) release {
	t.Helper()
	text := run(t, rig.Program(t, "helm"), "template", "test", path, "--namespace=gpus", "--values="+write(t, t.TempDir(), "values.yaml", values))
	objects := release{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var object manifest
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		objects[object.Kind] = append(objects[object.Kind], object)
	}
}

func only[T any](t *testing.T, items []T) T {
	t.Helper()
	if len(items) != 1 {
		t.Fatalf("want exactly one of %+v", items)
	}
	return items[0]
}

func (r release) pod(t *testing.T) (pod, container) {
	t.Helper()
	spec := only(t, r["DaemonSet"]).Spec.Template.Spec
	equal(t, "the first container, which kubectl takes by default", spec.Containers[0].Name, "exporter")
	return spec, spec.Containers[0]
}
