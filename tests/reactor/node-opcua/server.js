// A small fermenter behind node-opcua, another maker's stack, with tags typed as PLC vendors type them.
//   node server.js FOLDER KIND ...
// It serves each kind on a free port of 127.0.0.1, prints "ready" and the ports, and ends when its standard input closes.
// It trusts the certificates in FOLDER/trusted/certs. Its own is FOLDER/own/certs/certificate.pem.
globalThis.crypto ??= require("node:crypto").webcrypto; // Node.js 18 has no such global
const ua = require("node-opcua");
const { DataType, DataValue, StatusCodes, Variant } = ua;

const HOUR_MS = 3600e3;
const KINDS = {
  // It takes plain or signed links from anyone, but can't encrypt, and reads few tags at a time.
  small: {
    securityModes: [ua.MessageSecurityMode.None, ua.MessageSecurityMode.Sign],
    securityPolicies: [ua.SecurityPolicy.None, ua.SecurityPolicy.Basic256Sha256],
    serverCapabilities: { operationLimits: { maxNodesPerRead: 7 } },
  },
  secure: {
    securityModes: [ua.MessageSecurityMode.SignAndEncrypt],
    securityPolicies: [ua.SecurityPolicy.Basic256Sha256],
    allowAnonymous: false,
  },
};

function addFermenter(space) {
  const namespace = space.registerNamespace("urn:bench:plc");
  const unit = namespace.addObject({ organizedBy: space.rootFolder.objects, browseName: "Unit1" });

  // The source time stamp moves only with the value (OPC 10000-4, DataValue).
  function tag(name, type, value, options = {}) {
    const { write, declared = type, status = StatusCodes.Good, lagMs, clock = Date.now, onChange } = options;
    let stamp = clock();
    const set = (next) => {
      if (next === value) return;
      [value, stamp] = [next, clock()];
      onChange?.(next);
    };
    const access = write ? "CurrentRead | CurrentWrite" : "CurrentRead";
    namespace.addVariable({
      componentOf: unit,
      browseName: name,
      nodeId: `s=${name}`,
      dataType: declared,
      minimumSamplingInterval: 100,
      accessLevel: access,
      userAccessLevel: access,
      value: {
        timestamped_get: () =>
          new DataValue({
            value: new Variant({ dataType: DataType[type], value }),
            statusCode: status,
            sourceTimestamp: new Date(stamp),
          }),
        timestamped_set: (data, done) => {
          if (data.value.dataType !== DataType[type]) return done(null, StatusCodes.BadTypeMismatch);
          if (lagMs) setTimeout(set, lagMs, data.value.value);
          else set(data.value.value);
          done(null, StatusCodes.Good);
        },
      },
    });
    return set;
  }

  const setpoint = { write: true, onChange: tag("Pump.PV", "Float", 0) };
  tag("Pump.SP", "Float", 0, setpoint);
  tag("Pump.SPNumber", "Double", 0, { ...setpoint, declared: "Number" });
  tag("Pump.SPAny", "Float", 0, { ...setpoint, declared: "BaseDataType" });
  tag("Pump.SPInteger", "Int16", 0, { ...setpoint, declared: "Integer" });
  tag("Pump.SPLate", "Float", 0, { ...setpoint, lagMs: 400 }); // as through a gateway
  tag("Pump.Mode", "Int16", 2);
  tag("Heartbeat", "UInt16", 0, { write: true });
  tag("Alarm", "Boolean", false, { write: true });

  const behind = () => Date.now() - 5 * HOUR_MS;
  const nullTime = () => Date.UTC(1601, 0, 1);
  const probes = [
    tag("DO.PV", "Float", 40),
    tag("DO.Skewed", "Float", 40, { clock: behind }),
    tag("DO.ClockUnset", "Float", 40, { clock: () => Math.round(1000 * process.uptime()) }),
    tag("DO.NoStamp", "Float", 40, { clock: nullTime }),
  ];
  let ticks = 0;
  setInterval(() => probes.forEach((set) => set(40 + (++ticks % 997) / 1000)), 200);
  tag("DO.SteadyNoStamp", "Float", 40, { clock: nullTime });
  tag("DO.Frozen", "Float", 40, { clock: behind });
  tag("DO.Uncertain", "Float", 4, { status: StatusCodes.UncertainSensorNotAccurate });

  const exceeded = StatusCodes.UncertainEngineeringUnitsExceeded;
  tag("DO.Under", "Float", -1, { status: exceeded });
  tag("DO.FarUnder", "Float", -25, { status: StatusCodes.makeStatusCode(exceeded, "InfoTypeDataValue | LimitLow") });
  tag("DO.Over", "Float", 130, { status: exceeded });
}

async function main(rootFolder, ...kinds) {
  const ports = [];
  const certificates = new ua.OPCUACertificateManager({ rootFolder, automaticallyAcceptUnknownCertificate: false });
  for (const kind of kinds) {
    const server = new ua.OPCUAServer({
      port: 0,
      host: "127.0.0.1",
      hostname: "127.0.0.1",
      serverInfo: { applicationUri: "urn:bench:fermenter", applicationName: { text: "bench fermenter" } },
      serverCertificateManager: certificates,
      userCertificateManager: certificates,
      userManager: { isValidUser: (user, password) => user === "lab" && password === "lab-secret" },
      ...KINDS[kind],
    });
    await server.initialize();
    addFermenter(server.engine.addressSpace);
    await server.start();
    ports.push(server.endpoints[0].port);
  }
  console.log(`ready ${ports.join(" ")}`);
}

process.stdin.on("end", () => process.exit()).resume();
main(...process.argv.slice(2));
